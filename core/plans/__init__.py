"""What a plan is, and the rules that follow from it. Nothing here runs anything."""
