from spirvm.checks.checker import FaultChecker, Wording
from spirvm.diagnostics import Kind
from spirvm.diagnostics.events import Cause


class Images(FaultChecker):
    """Finds image accesses whose result OpenCL leaves undefined.

    Misses a wrong sign in a module without SignExtend and ZeroExtend, and infinities and NaNs
    under a linear filter.
    """

    wordings = {
        Cause.OUTSIDE_IMAGE: Wording(
            Kind.OUT_OF_BOUNDS,
            "{action}s at {at}, outside a {image}",
            "test the coordinates first; a read may use a sampler that clamps instead",
        ),
        Cause.IMAGE_FORMAT: Wording(
            Kind.IMAGE_MISUSE,
            "{action}s an image of the format {format} as {how} data",
            "use the function and the image type that go with the format, or another format",
        ),
        Cause.IMAGE_SAMPLER: Wording(
            Kind.IMAGE_MISUSE,
            "reads an image with {why}",
            "change the sampler, or the type of the coordinates",
        ),
        Cause.IMAGE_COORDINATE: Wording(
            Kind.IMAGE_MISUSE,
            "reads an image at {at}, which is not finite",
            "look for a division by zero or an overflow in the coordinates",
        ),
        Cause.IMAGE_HANDLE: Wording(
            Kind.IMAGE_MISUSE,
            "uses a value that is no {what} as one",
            "take images from the kernel's arguments, and samplers from those or from constants",
        ),
        Cause.IMAGE_BLOCK: Wording(
            Kind.IMAGE_MISUSE,
            "{action}s a block of an image {why}",
            "see the restrictions in cl_intel_subgroups",
        ),
    }
