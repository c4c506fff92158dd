"""The dashboard: pages for owners and moderators, rendered on the server. bot/http/dashboard.py lists them."""
