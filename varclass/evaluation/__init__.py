"""Calls measured against labels, or against earlier calls."""
