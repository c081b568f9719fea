"""`kubevet run`"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-j", "--jobs", type=positive, default=1, metavar="N", help="scenarios to run side by side"
    )
    parser.set_defaults(others=[])
    parser.epilog = (
        "All other arguments are behave's, such as --tags=@smoke, -D context=NAME or "
        "features/eviction. Exit status: 0 passed, 1 failed, 2 could not start, 3 nothing ran."
    )


def execute(arguments: Namespace) -> int:
    from behave.__main__ import run_behave

    from kubevet.run.runner import SuiteRunner, configure, plain_errors

    with plain_errors():
        config = configure(arguments.others)
        informative = (config.version, config.tags_help, config.lang_list, config.lang_help)
        if any(informative) or "help" in (config.format or []):
            return int(run_behave(config))
        return int(bool(SuiteRunner(config, arguments.jobs).run()))
