"""Thin routes, one module for each topic."""
