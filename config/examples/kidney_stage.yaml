# Put this beside Table S1 of the TCGA Clinical Data Resource (Liu et al., Cell 2018;173:400).
study: {title: Stage and death from clear cell kidney cancer}
samples:
  path: TCGA-CDR-SupplementalTableS1.xlsx
  sheet: TCGA-CDR
  id: bcr_patient_barcode
  join: [{path: TCGA-CDR-SupplementalTableS1.xlsx, sheet: ExtraEndpoints, id: bcr_patient_barcode}]
  factors:
    stage:
      column: ajcc_pathologic_tumor_stage
      levels: [I-II, III-IV]
      merge: {I-II: [Stage I, Stage II], III-IV: [Stage III, Stage IV]}
endpoints:
  death:
    time: DSS.time.cr
    status: DSS_cr
    censored: [0]
    causes: {cancer_death: [1], other_death: [2]}
    recorded_in: days
    unit: years
    origin: diagnosis
    horizons: [5]
analyses:
  stage:
    kind: scan
    variables: [stage]
    endpoint: death
    cause: cancer_death
    include: type == 'KIRC'
    group_by: stage
