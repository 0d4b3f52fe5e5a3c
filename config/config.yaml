# The demo: a simulated cohort after surgery, in which death competes with relapse.
# Three of its genes have a planted effect, and the others none:
#   relapse_driver  raises the rate of relapse
#   death_driver    raises only the rate of death, so the two models disagree about relapse
#   fading          raises the rate of relapse early on, and so breaks proportional hazards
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
    horizons: [24, 60]              # when risks are reported and checked

assays:
  rna:
    path: demo/expression.tsv

analyses:
  expression:
    kind: scan                      # one model for each gene
    assay: rna
    endpoint: first_event
    cause: relapse
    adjust: [age, stage]
    group_by: stage                 # for the incidence curves only
