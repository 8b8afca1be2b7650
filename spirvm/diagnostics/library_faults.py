"""The known faults in libraries' own headers, which a host's launches allow by default."""

from spirvm.diagnostics.policy import parse_allowance

REDUCTION = "sycl::reduction"  # the function that such a finding names as its origin

# Each rule, as `--allow` takes it, with the fault that it stands for.
DEFAULT_RULES = {
    parse_allowance(f"data-race@{REDUCTION}"): (
        "DPC++'s sycl::reduction hands global partial sums to its last work-group across a barrier"
        " that fences only local memory"
    ),
    parse_allowance("uninitialized@*commonUSMCopy2DFallbackKernel*"): (
        "DPC++'s two-dimensional copy is a kernel that moves unwritten bytes, such as padding, one"
        " by one"
    ),
}
