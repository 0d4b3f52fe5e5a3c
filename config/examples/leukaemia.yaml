# Which mutations go with acute leukaemia in myelodysplastic syndromes, where death competes?
# And does the molecular score IPSS-M predict it better than IPSS-R?
#
# The data are those of Bernard et al., NEJM Evidence 2022 (doi:10.1056/EVIDoa2200008), and are not included.
# Get data/df_clinical.tsv and data/df_mut.tsv from https://github.com/papaemmelab/IPSSMstudy.
# To read them as they are, use the lines marked "as published" in place of those before them.
#
# Then: survcore run leukaemia.yaml
study:
  title: Mutations and the risk of acute leukaemia in myelodysplastic syndromes

samples:
  path: clinical.tsv
  id: sample
  # as published: path: df_clinical.tsv
  # as published: id: ID
  factors:                             # the first level is the reference
    cytogenetics:
      column: cyto_ipssr
      levels: [good, intermediate, poor]
      merge: {good: [Very-Good, Good], intermediate: [Int], poor: [Poor, Very-Poor]}
    ipssm: {levels: [Very-Low, Low, Moderate-Low, Moderate-High, High, Very-High], ordered: true}
  derive:                              # new variables, from columns and from features
    blasts: cut(bm_blast, [5, 10], ['under 5%', '5 to 9%', '10% or more'])
    log_platelets: log2(plt)
    tp53: if(`mutations:TP53` == 0, 'wild type', `mutations:TP53multi` == 0, 'one hit', 'multi-hit')

endpoints:
  leukaemia:
    time: time
    status: status
    censored: [censored]
    causes: {aml: [aml], death: [death]}
    # as published: time: LFS_YEARS
    # as published: status: [AMLt_STATUS, LFS_STATUS]
    # as published: censored: [[0, 0]]
    # as published: causes: {aml: [[1, 0], [1, 1]], death: [[0, 1]]}
    unit: years
    origin: baseline
    horizons: [1, 3]

assays:
  mutations:
    path: features.parquet             # a 0/1 column for each gene
    # as published: path: df_mut.tsv
    min_carriers: 20

analyses:
  genes:                               # a model for each gene
    kind: scan
    assay: mutations
    endpoint: leukaemia
    cause: aml
    adjust: [age, sex, blasts, hb, log_platelets, cytogenetics]
    missing_covariates: multiple       # keeps the 7% of patients who lack a covariate
    group_by: ipssm

  tp53:                                # one gene in depth, with Table 1 and adjusted curves
    kind: model
    endpoint: leukaemia
    cause: aml
    terms: [tp53, age, sex, blasts, hb, log_platelets, cytogenetics]
    per: {age: 10}
    missing_covariates: multiple
    describe: [age, sex, bm_blast, hb, plt, cytogenetics, ipssm]
    group_by: tp53

  scores:                              # IPSS-M was developed in these patients, which flatters it
    kind: risk
    endpoint: leukaemia
    cause: aml
    terms: [age, ipssr_score]
    compare: {IPSS-M: [age, ipssm_score]}
    splines: [age, ipssr_score, ipssm_score]
    risk_groups: {risks: [0.1, 0.3], horizon: 3}

labels:                                # the words of the report and its figures
  sample: patient
  endpoints: {leukaemia: leukaemia-free survival}
  causes: {aml: AML, death: death without AML}
  models: {scores: IPSS-R}
  assays:
    mutations: {label: mutation, feature: gene, levels: {0: wild type, 1: mutated}}
  variables:
    age: {unit: years}
    blasts: marrow blasts
    bm_blast: {label: blast count, unit: "%"}
    hb: {label: haemoglobin, unit: g/dL}
    plt: {label: platelets, unit: 10⁹/L}
    log_platelets: log2 platelets
    tp53: TP53 state
    ipssm: IPSS-M category
    ipssr_score: IPSS-R score
    ipssm_score: IPSS-M score

paper: {p_values: true}                # add `word: true` for the tables and methods as a Word file
