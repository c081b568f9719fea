"""EC2NodeClasses: which image one has, and a copy where the image or the subnets must differ."""

import base64
import re

from kubevet.cluster.objects import Json, Obj
from kubevet.discovery.provider import ClassChange, ClassRequest, architectures_of
from kubevet.errors import KubevetError, NeedsSetting
from kubevet.notes import Note, NoteKind
from kubevet.scenario.templates import render_text
from kubevet.settings.schema import CustomImage

PRIVATE_SUBNET_TAG = "kubernetes.io/role/internal-elb"
WITH_DRIVERS = ("al2023", "bottlerocket")


def image_family(node_class: Obj) -> str:
    """Return `al2023`, `bottlerocket`, `windows2022` or `custom`."""
    aliases = (term.get("alias", "") for term in node_class.spec.get("amiSelectorTerms", []))
    return str(node_class.spec.get("amiFamily") or next(aliases, "").partition("@")[0]).lower()


def architectures(node_class: Obj) -> list[str]:
    """Karpenter ignores the images' architectures when it picks a type, so a launch may fail."""
    return architectures_of(node_class.status.get("amis", []))


def class_for(request: ClassRequest, pool: str) -> ClassChange:
    base, shape = request.base, request.shape
    spec, family, note = base.spec, image_family(base), None
    pinned = not any("alias" in term for term in spec["amiSelectorTerms"])
    if shape.accelerator and shape.needs_custom_image:
        spec = _with_custom_image(request, shape.accelerator.custom_image(request.settings), pool)
    elif shape.image and shape.image != family:
        spec = _in_another_family(spec, f"{shape.image}@latest")
    elif shape.accelerator and pinned and not request.has_drivers:
        is_gpu = shape.accelerator_name == "nvidia"
        cure = "Set gpu.node_class" if is_gpu else "Give the accelerator a NodePool"
        if family not in WITH_DRIVERS:
            raise NeedsSetting(
                f"{base} pins an image of its own, which may lack drivers. {cure} to say which "
                "class has them"
            )
        # Only an alias makes Karpenter pick the variant of an image that has drivers.
        spec = spec | {"amiSelectorTerms": [{"alias": f"{family}@latest"}]}
        note = Note(
            f"{base} pins its image, which may lack drivers, so {family}@latest was judged. "
            f"{cure} to judge the team's own image.",
            NoteKind.OFFER,
        )
    if shape.accelerator_name == "efa":
        spec = on_private_subnets(spec, request.settings.efa.subnets)
    return ClassChange(spec, note)


def with_image(base: Obj, image: str) -> ClassChange:
    if re.fullmatch(r"ami-[0-9a-z]+", image):
        return ClassChange(_pinned(base, image))
    if not (alias := re.fullmatch(r"(al2|al2023|bottlerocket)@[\w.-]+", image)):
        raise KubevetError(
            f"{image!r} is neither the alias of a Linux image, such as "
            "al2023@latest or bottlerocket@v1.50.0, nor an id, such as ami-0123456789abcdef0."
        )
    aliases = (term.get("alias", "") for term in base.spec["amiSelectorTerms"])
    if alias[1] in (image_family(base), *(each.partition("@")[0] for each in aliases)):
        return ClassChange(base.spec | {"amiSelectorTerms": [{"alias": image}]})
    return ClassChange(
        _in_another_family(base.spec, image),
        Note(
            f"{image} is of another family than {base}, so it ran without that class's "
            "user data and disks. To rehearse with your own, name a class in upgrade.node_class.",
            NoteKind.OFFER,
        ),
    )


def _in_another_family(spec: Json, alias: str) -> Json:
    """User data and disk layout belong to an image family."""
    dropped = ("amiFamily", "userData", "blockDeviceMappings")
    kept = {key: value for key, value in spec.items() if key not in dropped}
    return kept | {"amiSelectorTerms": [{"alias": alias}]}


def _pinned(base: Obj, id: str) -> Json:
    """Without an alias, the class must name its family."""
    families = {"al2": "AL2", "bottlerocket": "Bottlerocket", "custom": "Custom"}
    family = families.get(image_family(base), "AL2023")
    return base.spec | {"amiSelectorTerms": [{"id": id}], "amiFamily": family}


def _with_custom_image(request: ClassRequest, image: CustomImage, pool: str) -> Json:
    base, settings, cluster = request.base, request.settings, request.cluster
    spec = _pinned(base, image.ami or "")
    if image.user_data is None:
        return spec
    tags = [term.get("tags", {}) for term in base.spec["subnetSelectorTerms"]]
    discovered = next(filter(None, (each.get("karpenter.sh/discovery") for each in tags)), None)
    values = {
        "cluster_name": settings.machines.cluster_name or discovered,
        "cluster_endpoint": settings.machines.cluster_endpoint or cluster.server,
        "cluster_ca": base64.b64encode(cluster.authority).decode(),
        "pool": pool,
    }
    user_data = render_text(image.user_data, {k: v for k, v in values.items() if v})
    return spec | {"amiFamily": "Custom", "userData": user_data}


def on_private_subnets(spec: Json, named: tuple[str, ...]) -> Json:
    """An instance with several interfaces fails to launch if it is given a public address."""
    terms = [{"id": subnet} for subnet in named] or [
        {"tags": term["tags"] | {PRIVATE_SUBNET_TAG: "*"}}
        for term in spec["subnetSelectorTerms"]
        if "tags" in term
    ]
    return spec | {"subnetSelectorTerms": terms, "associatePublicIPAddress": False}
