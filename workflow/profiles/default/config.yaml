# The results folder has its own lock and receipts, which a killed run cannot leave wrong.
nolock: true
ignore-incomplete: true
keep-incomplete: true   # a file is only ever replaced by a complete one
rerun-triggers: [mtime] # through which the receipts' verdict reaches Snakemake
scheduler: greedy
