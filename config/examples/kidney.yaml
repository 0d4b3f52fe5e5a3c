# Put this beside the three files of cBioPortal's study kirc_tcga_pan_can_atlas_2018.
study: {title: Tumour proteins and death from kidney cancer}
samples:
  path: data_clinical_sample.txt
  id: SAMPLE_ID
  join: [{path: data_clinical_patient.txt, id: PATIENT_ID}]
endpoints:
  death:
    time: OS_MONTHS
    status: [OS_STATUS, DSS_STATUS]
    censored: [["0:LIVING", "0:ALIVE OR DEAD TUMOR FREE"]]
    causes:
      cancer_death: [["1:DECEASED", "1:DEAD WITH TUMOR"]]
      other_death: [["1:DECEASED", "0:ALIVE OR DEAD TUMOR FREE"]]
    unit: months
    origin: diagnosis
    horizons: [36, 60]
assays:
  proteins: {path: data_rppa_zscores.txt}
analyses:
  proteins:
    kind: scan
    assay: proteins
    endpoint: death
    cause: cancer_death
    adjust: [AGE, SEX]
    group_by: AJCC_PATHOLOGIC_TUMOR_STAGE
