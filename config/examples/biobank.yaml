# A biobank paper. `survcore init --biobank` writes its simulated data to biobank/; put this file beside that folder.
study:
  title: Plasma proteins, metabolites and disease in a simulated biobank
  disclosure: {min_count: 5}             # the report, its files and the bundle may leave the secure environment
samples:
  path: biobank/participants.tsv
  id: eid
  withdrawn: biobank/withdrawn.txt
  partial_dates: middle                  # only the month of birth is released
  join: [{path: biobank/deaths.tsv, id: eid}]
  columns:
    smoking: {missing: [-3], recode: {0: never, 1: former, 2: current}}
  factors:
    smoking: {levels: [never, former, current]}
  derive:
    age: years(born, recruited)
    bmi: weight / (height / 100)^2
    linkage_ends: if(country == 'Wales', '2018-02-28', '2022-10-31')
    driver_third: quantile_cut(`proteins:stroke_driver`, 3)
records:
  hospital:                              # a row for each code; the dates are in the table of admissions
    path: biobank/diagnoses.tsv
    id: eid
    code: icd10
    date: admitted
    join: [{path: biobank/admissions.tsv, id: [eid, ins_index]}]
endpoints:
  first_stroke:
    <<: &follow_up                       # YAML's way to name lines that the next endpoint shares
      origin_date: recruited
      time: linkage_ends
      after_gap: censor                  # deaths are linked for longer than admissions
      exclude_prevalent: true
      unit: years
      origin: recruitment
      horizons: [10]
    first_of:
      stroke: {records: [hospital], codes: [I61, I63-I64]}
      death: {time: date_of_death}
    tie_order: [stroke, death]
  diseases:
    <<: *follow_up
    for_each: biobank/diseases.tsv       # an endpoint for each row, with that row's codes
    first_of:
      disease: {records: [hospital]}
      death: {time: date_of_death}
    tie_order: [disease, death]
assays:
  proteins:
    path: biobank/proteins.tsv
    where: ins_index == 0                # the first visit
    sample_column: eid
    feature_column: protein
    value_column: result
  metabolites: {path: biobank/metabolites.tsv, transform: log2}
analyses:
  atlas:                                 # every protein against every disease
    kind: atlas
    assay: proteins
    endpoint: diseases
    cause: disease
    adjust: [age, sex, bmi, smoking]
  stroke:                                # one protein in depth: Table 1, ratios and ten-year risks
    kind: model
    endpoint: first_stroke
    cause: stroke
    terms: [driver_third, age, sex, bmi, smoking]
    per: {age: 10, bmi: 5}
    group_by: driver_third
  metabolites:                           # measured only in a random subcohort and in those who had a stroke
    kind: scan
    assay: metabolites
    endpoint: first_stroke
    cause: stroke
    adjust: [age, sex, bmi, smoking]
    design:
      case_cohort: {subcohort: subcohort, cohort_size: 4000}
  prediction:                            # does the protein improve the prediction of stroke?
    kind: risk
    endpoint: first_stroke
    cause: stroke
    terms: [age, sex, bmi, smoking]
    compare: {with_protein: [age, sex, bmi, smoking, "proteins:stroke_driver"]}
    folds: 5
labels:
  sample: participant
  variables:
    age: {unit: years}
    bmi: {label: BMI, unit: kg/m²}
    driver_third: {label: stroke_driver third, levels: {Q1: lowest, Q2: middle, Q3: highest}}
  assays: {proteins: {feature: protein}, metabolites: {feature: metabolite}}
paper: {word: true}
