"""The role library: five routing roles, and named roles that each extend one of them."""
