"""A study as people see it: the answer, figures, a page and data frames. docs/report.md describes them."""
