"""From stored results to figures and one self-contained page. docs/report.md describes both."""
