"""The size of a partition.

It is fixed, not fitted to the cluster, so that the same seed gives the same model anywhere.
"""

PARTITION_BYTES = 32 * 2**20
PARTITION_ROWS = 131_072
