"""The web console, and the report that is made from the same views."""
