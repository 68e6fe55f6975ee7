"""The `lenscov` program and its plots."""
