"""The API's root, and the page that holds the browser application."""
