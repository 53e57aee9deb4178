template:
  bootstrap: 5

reference:
  - title: This session
    contents: [diagnose, jaxcheck_report, build_environment, apply_fixes, pin_environment,
      has_gpu, explain_finding]
  - title: A model
    contents: [check_model]
  - title: Other machines
    contents: [explain_log, compare_reports, diagnose_cluster]
