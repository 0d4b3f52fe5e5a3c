# One rule for each step of each kind of analysis: scan_fit, scan_merge, scan_diagnostics and so on.
from survcore.analyses import KINDS

for kind, steps in KINDS.items():
    for step in steps:
        step_rule = layout.rule_name(kind, step)

        rule:
            name:
                step_rule
            input:
                launch.inputs(step_rule),
            output:
                launch.outputs(layout.step_outputs(step)),
            log:
                launch.log(step_rule, "analysis", *["shard"] * step.sharded),
            wildcard_constraints:
                analysis=launch.analyses_pattern(kind),
            params:
                command=launch.command(step_rule),
            shell:
                JOB
