"""The offline HTML page. It shows tables that are on disk, and computes no statistic."""

PAGE = "report.html"
WORKBOOK = "results.xlsx"
METHODS = "methods.txt"
MANUSCRIPT = "manuscript.docx"  # only if the study asks for it
