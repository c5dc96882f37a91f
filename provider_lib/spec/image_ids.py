"""What each cloud's image ids look like, to refuse what is plainly none."""

import re

from provider_lib.errors import SpecError, quoted
from provider_lib.spec.options import MachineOptions

# By cloud, a pattern that HCL can use too, and the way out.
IMAGE_FORMS = {
    "aws": (
        r"(ami-|resolve:ssm:)\S+",
        "Give an AMI's id, such as ami-0abcdef1234567890.",
    ),
    "gcp": (
        r"(https://\S+/)?[a-z0-9:./-]+",
        "Give its name or path, such as projects/debian-cloud/global/images/family/debian-12.",
    ),
    "azure": (
        r"/\S+/\S.*|[^:\s]+(:[^:\s]+){3}",
        "Give its resource id, or a URN such as Debian:debian-12:12-gen2:latest.",
    ),
}


def check_images(options: MachineOptions) -> None:
    for cloud, section in options.sections().items():
        images = {("image",): section.image}
        images |= {("regions", name, "image"): its.image for name, its in section.regions.items()}
        pattern, way_out = IMAGE_FORMS[cloud]
        for path, image in images.items():
            if isinstance(image, str) and not re.fullmatch(pattern, image):
                raise SpecError(f"{quoted(image)} is not an image's id. {way_out}", (cloud, *path))
