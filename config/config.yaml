# The demo: 1,500 simulated patients after surgery, in whom death competes with relapse.
# Age, sex and stage matter. So do three of the 300 genes, and one of the two markers:
#   relapse_driver  raises the rate of relapse
#   death_driver    raises only the rate of death, so the two models disagree about relapse
#   fading          raises the rate of relapse for 18 months, and so breaks proportional hazards
#   tumour_marker   is a noisy yearly reading of relapse_driver
# Every gene_NNNN, and the marker bystander, is noise. A finding about one of them is chance.
study:
  title: Gene expression and relapse after surgery (simulated)
  seed: 1

samples:
  path: demo/samples.tsv            # paths are relative to this file
  id: sample
  factors:
    stage: {levels: [I, II, III], ordered: true}

endpoints:
  first_event:
    time: time
    status: status
    censored: [censored]
    causes:                         # each cause, with the status values that mean it
      relapse: [relapse]
      death: [death]
    unit: months
    origin: surgery
    horizons: [60]                  # when risks are reported and checked

assays:
  rna:
    path: demo/expression.tsv

markers:
  blood: {path: demo/visits.tsv, id: sample, time: time}

analyses:
  expression:
    kind: scan                      # one model for each gene
    assay: rna
    endpoint: first_event
    cause: relapse
    adjust: [age, stage]
    group_by: stage                 # for the incidence curves only

  clinical:
    kind: model                     # one model, in depth
    endpoint: first_event
    cause: relapse
    terms: [age, stage]
    per: {age: 10}
    group_by: stage

  prognosis:
    kind: risk                      # each patient's risk, cross-validated
    endpoint: first_event
    cause: relapse
    models: [cause_specific]
    terms: [age, stage]
    signature: {assay: rna}         # do the genes add anything?
    folds: 5

  monitoring:
    kind: joint                     # one joint model for each marker
    markers: blood
    endpoint: first_event
    cause: relapse
    adjust: [age, stage]
    trajectory: {random: intercept}
