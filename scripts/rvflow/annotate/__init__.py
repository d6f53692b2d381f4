"""From the store's variants to a table with a row per variant and gene."""
