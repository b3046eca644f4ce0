"""What makes a formula a law: named constants, their errors, templates and units."""
