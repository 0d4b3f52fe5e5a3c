# Which genes and pathways go with death from breast cancer, where other deaths compete?
# And does a small panel of genes add to the clinical factors?
#
# The data are METABRIC's (Curtis et al., Nature 2012;486:346; Pereira et al., Nat Commun 2016;7:11479), from
# cBioPortal under the Open Database License 1.0, and are not included. metabric.yaml says where to get them, and
# what the two files hold. Here clinical.tsv also needs tumour_size (published as tumor_size) and cohort.
#
# pathways.gmt is illustrative: its sets are model-labelled, and no curator has checked them. For a real study,
# replace it with a collection such as MSigDB's hallmarks or Reactome.
#
# Then: survcore run breast.yaml
study:
  title: Tumour expression and death from breast cancer in METABRIC

samples:
  path: clinical.tsv
  id: sample
  factors:                             # a group that is coded in numbers must be declared
    grade: {levels: [1, 2, 3], ordered: true}
    cohort: {levels: [1, 2, 3, 4, 5]}
  derive:
    aurka_third: quantile_cut(`rna:aurka`, 3)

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
  rna: {path: features.parquet}        # a column of z-scores for each gene

analyses:
  expression:                          # a model for each gene, and then a test of each set
    kind: scan
    assay: rna
    endpoint: death
    cause: cancer_death
    adjust: [age, er, grade, nodes, tumour_size]
    splines: {nodes: [0, 2, 9]}        # a curve with these knots, since the first nodes matter most
    gene_sets: pathways.gmt
    group_by: er

  candidate:                           # one gene in depth: does it act alike by ER status, and over time?
    kind: model
    endpoint: death
    cause: cancer_death
    terms: ["rna:aurka", age, er, grade, nodes, tumour_size]
    per: {age: 10, tumour_size: 10}
    splines: {nodes: [0, 2, 9]}
    interactions: [["rna:aurka", er]]
    windows: [60]
    group_by: aurka_third

  panel:                               # chosen from all genes, afresh in each fold, and tested in other patients
    kind: risk
    endpoint: death
    cause: cancer_death
    models: [cause_specific]
    include: cohort in [1, 2, 3]
    terms: [age, er, grade, nodes, tumour_size]
    splines: {nodes: [0, 2, 9]}
    signature: {assay: rna, max_features: 10}
    risk_groups: [0.33, 0.67]
    external:
      held_back:
        samples: clinical.tsv
        assays: {rna: features.parquet}
        include: cohort in [4, 5]

labels:                                # the words of the report and its figures
  sample: patient
  causes: {cancer_death: breast-cancer death, other_death: other death}
  assays:
    rna: {label: expression, feature: gene}
  variables:
    age: {unit: years}
    er: ER status
    nodes: positive nodes
    tumour_size: {label: tumour size, unit: mm}
    aurka_third: {label: aurka tertile, levels: {Q1: low, Q2: middle, Q3: high}}
