"""The offline HTML page. It shows tables that are on disk, and computes no statistic."""

PAGE, WORKBOOK, METHODS = "report.html", "results.xlsx", "methods.txt"
MANUSCRIPT = "manuscript.docx"  # only if the study asks for it
