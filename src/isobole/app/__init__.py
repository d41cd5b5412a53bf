"""The local web app: take options from forms, call the library, show the result."""
