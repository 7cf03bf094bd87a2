"""Anything a user has, to partitions: files, statistics, encoding, split and shuffle."""
