"""Lists a study's jobs for the workflow's rules, decides by content which must run, and runs each."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent
# The Snakefile, workflow/, scripts/ and config/ lie inside an installed package, and beside it in a checkout.
ROOT = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent
SNAKEFILE = ROOT / "Snakefile"
SCRIPT = ROOT / "scripts" / "run_job.py"
