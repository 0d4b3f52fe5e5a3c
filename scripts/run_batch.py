"""The entry point of every rule."""

import sys
from pathlib import Path

# Snakemake imports the library that lies beside the Snakefile, if any, and a job must run the same code.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from survcore.pipeline.batch import main

sys.exit(main())
