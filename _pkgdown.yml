destination: site

template:
  bootstrap: 5

news:
  cran_dates: false

reference:
  - title: This session
    contents: [diagnose, diagnose_open_file, jaxcheck_report, build_environment, apply_fixes,
      pin_environment, has_gpu, explain_finding]
  - title: A model
    contents: [check_model]
  - title: Other machines
    contents: [explain_log, compare_reports, diagnose_cluster]

articles:
  - title: Guides
    navbar: Guides
    contents: [jaxcheck, before-chapter-one, docker-ci-clusters, for-maintainers]
  - title: One task
    navbar: One task
    contents: [scripts, installing, drift, model-size, pasted-text]
  - title: To look up
    navbar: To look up
    contents: [reference, findings, report-format, tested]
