"""`kubevet sweep`"""

from argparse import ArgumentParser, Namespace
from concurrent.futures import ThreadPoolExecutor

from kubevet.cli.options import add_settings_option, settings_from
from kubevet.cluster.names import EXPIRES, RESTORE, RUN
from kubevet.cluster.objects import Obj
from kubevet.errors import KubevetError
from kubevet.run.output import outlast_output


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--context", required=True, metavar="NAME", help="the cluster")
    add_settings_option(parser)
    parser.add_argument("--run", metavar="ID", help="only this run, whether or not it has expired")
    parser.add_argument(
        "--yes", action="store_true", help="remove and restore; otherwise only list"
    )


def execute(arguments: Namespace) -> int:
    from kubevet.registry import EXTENSIONS
    from kubevet.scenario.foreign_volumes import retained_volumes
    from kubevet.scenario.ownership import expired
    from kubevet.scenario.sweep import leftovers, sweep
    from kubevet.target import name_of, reach

    if arguments.run is not None and not arguments.run.strip():
        raise KubevetError("--run is empty. Name a run, or leave it out to sweep expired ones.")
    settings = settings_from(arguments)
    client = reach(settings)
    outlast_output()
    print(f"kubevet sweeps the cluster {name_of(settings)}")
    due, left = {}, leftovers(client, EXTENSIONS)
    named = arguments.run if arguments.run not in left else None
    if meant := [run for run in left if named and (run in named or named in run)]:
        raise KubevetError(f"There is no run {named!r}. Did you mean --run {meant[0]}?")
    for run, objects in sorted(left.items()):
        dated = [obj for obj in objects if EXPIRES in obj.annotations]
        over = dated and all(expired(obj, client.now()) for obj in dated)
        if run == arguments.run or (over and not arguments.run):
            due[run] = objects
            print(f"Run {run} left:", *map(_describe, objects), sep="\n  ")
        elif not arguments.run:
            until = max((obj.annotations[EXPIRES] for obj in dated), default="an unknown time")
            print(f"Run {run} may still be running, until {until}; --run {run} sweeps it anyway.")
    retained = retained_volumes(client, arguments.run)
    if retained:
        print(*retained, sep="\n")
        if not due:
            return int(arguments.yes)
    if not due:
        print(f"Run {arguments.run} has left nothing." if arguments.run else "Nothing to sweep.")
        return 0
    if not arguments.yes:
        print("Nothing was changed. Add --yes to remove these.")
        return 0
    seconds = settings.timeouts.seconds("teardown")
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda run: sweep(client, f"{RUN}={run}", due[run], seconds), due)
        problems = [line for result in results for line in result]
    print("\n".join(problems) or ("The rest is gone." if retained else "All of it is gone."))
    return 1 if problems or retained else 0


def _describe(obj: Obj) -> str:
    return f"{obj}, with a value to restore" if RESTORE in obj.annotations else str(obj)
