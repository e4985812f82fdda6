"""What the formats share: parsing, tables, and the values that they read and write."""
