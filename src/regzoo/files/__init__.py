"""Reading tables from files: CSV, TSV, Parquet and Excel, whole or in partitions."""

from .paths import is_partitioned
from .readers import read_partitioned, read_table

__all__ = ["is_partitioned", "read_partitioned", "read_table"]
