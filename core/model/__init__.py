"""The data types: records, requests, the backend protocol and their parts."""
