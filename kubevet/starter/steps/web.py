from behave import then
from behave.runner import Context

from kubevet.cluster.objects import Pod
from kubevet.scenario import Every, matcher, sandbox


@then('every "{app}" pod has an address')
def pods_have_addresses(context: Context, app: str) -> None:
    box = sandbox(context)
    box.eventually(box.pods(app), Every(has_address()), within="start")


@matcher("a pod with an IP address")
def has_address(pod: Pod) -> str | None:
    """A matcher returns its objection, or None."""
    return None if pod.status.get("podIP") else f"{pod.name} is {pod.summary}"
