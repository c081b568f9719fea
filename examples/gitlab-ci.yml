# Add to .gitlab-ci.yml. It needs a CI/CD variable of type File, KUBECONFIG, that holds a
# kubeconfig with the context named below.
kubevet:
  image: python:3.11
  timeout: 3h
  resource_group: kubevet-staging
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web"
  script:
    - pip install -r requirements.txt
    - kubevet run --jobs 8 -D context=staging
  artifacts:
    when: always
    paths:
      - reports/
    reports:
      junit: reports/junit.xml
