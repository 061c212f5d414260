version: 2.1

jobs:
  checks_and_simulated_tests:
    docker:
      - image: python:3.11-bookworm
    steps:
      - checkout
      - run: .ci/run

  image:
    machine:
      image: default
    steps:
      - checkout
      - run: docker build --tag hipseg_bids .
      - run: scripts/test-image

workflows:
  all:
    jobs:
      - checks_and_simulated_tests
      - image
