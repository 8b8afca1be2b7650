"""The race detector's numbers. A limit that may hide a race says so."""

# Limits.
SYNC_LANES = 1 << 20  # of atomics and fences that are remembered
SYNC_EVENT_COST = 32  # of remembering one instruction, counted as lanes
SEARCH_EFFORT = 20_000_000  # states that a launch may visit in search of order
SEARCH_EFFORT_A_QUERY, SEARCH_EFFORT_A_LANE = 8000, 16  # what it earns as it goes
SEARCH_ROUND_COST = 2000  # counted as states
HISTORY_LANES = 1 << 20  # of one kind of access to one memory that are remembered
HISTORY_PAIRS = 1 << 20  # that one access is compared with
REPORTS_AN_ACCESS = 8  # earlier lines that one access is reported against

# Order.
RECENT_BARRIERS = 32  # that a report can point to
HANDOVER_PAIRS, HANDOVER_EVENTS = 4, 256  # for which a scan is quicker than a graph
RELAYS = 1 << 14  # accesses, for each of which a later holder of its lock is remembered

# The shadow.
PAGE_BYTES = 256  # of memory that get their cells together
UNPAGED_BYTES = 1 << 16  # a memory up to this size gets all its cells at once
SPARSE_RATIO = 4  # bytes for each that is touched, above which pages are hashed
SPARSE_SAMPLE = 16  # cells, below which an access says nothing of the rest
HASH_CHUNK = 1 << 15  # pages that are inserted at once

# Kernels that are enqueued on the device.
FAMILY_SPANS = 1 << 22  # lanes of accesses that are kept, at 40 bytes each
FAMILY_COMPARISONS = 50_000  # of unordered kernels whose ranges of bytes meet

# The filters.
DEFERRED_LANES = 1 << 20  # whose arrays are kept alive
DEFERRED_ACCESS_COST = 64  # counted as lanes
DEFERRED_WINDOWS = 32  # before patterns are folded into ranges
DEFERRAL_REFUSALS = 8  # in a row, before it stops trying
RANGE_EDGES = 1 << 13  # before a set of ranges becomes its hull
COALESCE_AFTER, COALESCE_UP_TO = 16, 1 << 16  # accesses of one work-item in a row
COALESCING_MISSES = 128  # after which the shadow is quicker for one lane
SCALAR_CELLS = 16  # up to which an access is quicker without arrays
SCALAR_REPEATS = 1 << 12  # that are remembered
EXCHANGE_STATES = 10_000  # that are followed from a read, which otherwise counts as plain
BROADCAST_LANES = 64  # from which the first and the last are tried for all
