"""Records plans and runs their stages."""
