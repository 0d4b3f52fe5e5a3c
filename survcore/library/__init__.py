"""The calls of `import survcore` that join estimators to the readers or the report's plots."""
