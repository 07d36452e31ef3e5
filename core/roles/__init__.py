"""The role library: five routing roles, and named roles that add to one of them."""
