"""EC2's tags and filters."""

from fnmatch import fnmatchcase

import jmespath

_PATHS = {
    "group-id": "GroupId",
    "image-id": "ImageId",
    "instance-state-name": "State.Name",
    "state": "State",
    "status": "Status",
    "subnet-id": "SubnetId",
    "vpc-id": "VpcId",
}


def tag_list(tags):
    return [{"Key": key, "Value": value} for key, value in tags.items()]


def tags_of(thing):
    return {each["Key"]: each["Value"] for each in thing.get("Tags", thing.get("TagSet", []))}


def tags_asked(request, resource_type):
    given = request.get("TagSpecifications", [])
    return [tag for each in given if each["ResourceType"] == resource_type for tag in each["Tags"]]


def _values(thing, name):
    tags = tags_of(thing)
    if name == "tag-key":
        return list(tags)
    if name.startswith("tag:"):
        return [value for key, value in tags.items() if f"tag:{key}" == name]
    return [jmespath.search(_PATHS[name], thing)]


def filtered(things, request):
    def fits(thing, wish):
        values = _values(thing, wish["Name"])
        return any(fnmatchcase(value, wanted) for value in values for wanted in wish["Values"])

    return [each for each in things if all(fits(each, f) for f in request.get("Filters", []))]
