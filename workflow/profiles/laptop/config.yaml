# Every core, as far as 6 GB go. For more: --resources mem_mb=16000
cores: all
resources:
  mem_mb: 6000
retries: 1
keep-going: true
scheduler: greedy
