"""A plan and its costs: as data, as text, as a page and as drawings."""
