"""The works that methods may cite, and their numbering."""

import re
from dataclasses import dataclass, field

REFERENCES = {
    "aalen1978": "Aalen OO, Johansen S. An empirical transition matrix for non-homogeneous Markov chains based on "
    "censored observations. Scand J Stat 1978;5:141–150.",
    "anders2010": "Anders S, Huber W. Differential expression analysis for sequence count data. "
    "Genome Biol 2010;11:R106.",
    "barnard1999": "Barnard J, Rubin DB. Small-sample degrees of freedom with multiple imputation. Biometrika "
    "1999;86:948–955.",
    "anderson1983": "Anderson JR, Cain KC, Gelber RD. Analysis of survival by tumor response. J Clin Oncol "
    "1983;1:710–719.",
    "benjamini1995": "Benjamini Y, Hochberg Y. Controlling the false discovery rate: a practical and powerful approach "
    "to multiple testing. J R Stat Soc B 1995;57:289–300.",
    "bi2020": "Bi W, Fritsche LG, Mukherjee B, Kim S, Lee S. A fast and accurate method for genome-wide time-to-event "
    "data analysis and its application to UK Biobank. Am J Hum Genet 2020;107:222–233.",
    "breslow1974": "Breslow N. Covariance analysis of censored survival data. Biometrics 1974;30:89–99.",
    "collins2024": "Collins GS, Moons KGM, Dhiman P, et al. TRIPOD+AI statement: updated guidance for reporting "
    "clinical prediction models that use regression or machine learning methods. BMJ 2024;385:e078378.",
    "cox1972": "Cox DR. Regression models and life-tables. J R Stat Soc B 1972;34:187–220.",
    "efron1977": "Efron B. The efficiency of Cox's likelihood function for censored data. J Am Stat Assoc "
    "1977;72:557–565.",
    "fine1999": "Fine JP, Gray RJ. A proportional hazards model for the subdistribution of a competing risk. J Am Stat "
    "Assoc 1999;94:496–509.",
    "geskus2011": "Geskus RB. Cause-specific cumulative incidence estimation and the Fine and Gray model under both "
    "left truncation and right censoring. Biometrics 2011;67:39–49.",
    "grambsch1994": "Grambsch PM, Therneau TM. Proportional hazards tests and diagnostics based on weighted residuals. "
    "Biometrika 1994;81:515–526.",
    "gray1988": "Gray RJ. A class of K-sample tests for comparing the cumulative incidence of a competing risk. Ann "
    "Stat 1988;16:1141–1154.",
    "harrell1982": "Harrell FE, Califf RM, Pryor DB, Lee KL, Rosati RA. Evaluating the yield of medical tests. JAMA "
    "1982;247:2543–2546.",
    "heinze2001": "Heinze G, Schemper M. A solution to the problem of monotone likelihood in Cox regression. "
    "Biometrics 2001;57:114–119.",
    "li1991": "Li KH, Raghunathan TE, Rubin DB. Large-sample significance levels from multiply imputed data using "
    "moment-based statistics and an F reference distribution. J Am Stat Assoc 1991;86:1065–1073.",
    "lin1989": "Lin DY, Wei LJ. The robust inference for the Cox proportional hazards model. J Am Stat Assoc "
    "1989;84:1074–1078.",
    "makuch1982": "Makuch RW. Adjusted survival curve estimation using covariates. J Chronic Dis 1982;35:437–443.",
    "lin1993": "Lin DY, Ying Z. Cox regression with incomplete covariate measurements. J Am Stat Assoc "
    "1993;88:1341–1349.",
    "borgan2000": "Borgan Ø, Langholz B, Samuelsen SO, Goldstein L, Pogoda J. Exposure stratified case-cohort designs. "
    "Lifetime Data Anal 2000;6:39–58.",
    "mantel1974": "Mantel N, Byar DP. Evaluation of response-time data involving transient states: an illustration "
    "using heart-transplant data. J Am Stat Assoc 1974;69:81–86.",
    "mcshane2005": "McShane LM, Altman DG, Sauerbrei W, Taube SE, Gion M, Clark GM. REporting recommendations for "
    "tumour MARKer prognostic studies (REMARK). Br J Cancer 2005;93:387–391.",
    "molder2021": "Mölder F, Jablonski KP, Letcher B, et al. Sustainable data analysis with Snakemake. F1000Research "
    "2021;10:33.",
    "putter2007": "Putter H, Fiocco M, Geskus RB. Tutorial in biostatistics: competing risks and multi-state models. "
    "Stat Med 2007;26:2389–2430.",
    "robinson2010": "Robinson MD, Oshlack A. A scaling normalization method for differential expression analysis "
    "of RNA-seq data. Genome Biol 2010;11:R25.",
    "schemper1996": "Schemper M, Smith TL. A note on quantifying follow-up in studies of failure time. Control Clin "
    "Trials 1996;17:343–346.",
    "simon1984": "Simon R, Makuch RW. A non-parametric graphical representation of the relationship between survival "
    "and the occurrence of an event: application to responder versus non-responder bias. Stat Med 1984;3:35–44.",
    "vangeloven2022": "van Geloven N, Giardiello D, Bonneville EF, et al. Validation of prediction models in the "
    "presence of competing risks: a guide through modern methods. BMJ 2022;377:e069249.",
    "wu2012": "Wu D, Smyth GK. Camera: a competitive gene set test accounting for inter-gene correlation. "
    "Nucleic Acids Res 2012;40:e133.",
    "wulfsohn1997": "Wulfsohn MS, Tsiatis AA. A joint model for survival and longitudinal data measured with error. "
    "Biometrics 1997;53:330–339.",
    "zou2005": "Zou H, Hastie T. Regularization and variable selection via the elastic net. J R Stat Soc B "
    "2005;67:301–320.",
    "white2009": "White IR, Royston P. Imputing missing covariate values for the Cox model. Stat Med "
    "2009;28:1982–1998.",
}


@dataclass
class Bibliography:
    """Numbers works in the order of their first citation."""

    cited: list[str] = field(default_factory=list)

    def resolve(self, text: str) -> str:
        return re.sub(r"\[@(\w+)\]", self._number, text)

    def _number(self, citation: re.Match[str]) -> str:
        work = REFERENCES.get(citation[1])
        if work is None:
            return citation[0]  # part of a name in the user's files
        if work not in self.cited:
            self.cited.append(work)
        return f"[{self.cited.index(work) + 1}]"
