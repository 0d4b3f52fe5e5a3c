# Tumour gene expression and death from breast cancer in METABRIC, where other deaths compete.
#
# The data are not included. Download METABRIC_RNA_Mutation.csv from the Kaggle data set
# "Breast Cancer Gene Expression Profiles (METABRIC)", a gene selection from cBioPortal's study brca_metabric
# (Open Database License 1.0), and make two files beside this one:
#
#   clinical.tsv      a row for each patient
#                       sample   patient_id
#                       time     overall_survival_months
#                       status   death_from_cancer, as it is or as censored, cancer_death and other_death
#                       age, er, grade, nodes   age at diagnosis, ER status, grade and positive lymph nodes
#   features.parquet  the column sample, and a column for each of the 489 expression z-scores
#                     (a TSV, CSV or Excel file does as well: change `path`)
#
# Then: survcore run metabric.yaml
study:
  title: Tumour expression and breast-cancer death in METABRIC

samples:
  path: clinical.tsv
  id: sample
  factors:
    grade: {levels: [1, 2, 3], ordered: true}

endpoints:
  death:
    time: time
    status: status
    censored: [censored, Living]
    causes:
      cancer_death: [cancer_death, Died of Disease]
      other_death: [other_death, Died of Other Causes]
    unit: months
    origin: diagnosis
    horizons: [60, 120]

assays:
  rna: {path: features.parquet}

analyses:
  expression:
    kind: scan
    assay: rna
    endpoint: death
    cause: cancer_death
    adjust: [age, er, grade, nodes]
    group_by: er
    sensitivity:
      adjust: {age only: [age]}

  paper:
    kind: model
    endpoint: death
    cause: cancer_death
    terms: ["rna:stat5a", age, grade, er, nodes]
    per: {age: 10}
    splines: [nodes]
    interactions: [["rna:stat5a", er]]
    windows: [60]
    group_by: er
