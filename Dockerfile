# BASE must be Debian 12, whose Python 3.11 the lock file is for.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS python
RUN apt-get update -qq \
    && apt-get install -y -qq --no-install-recommends python3 \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb

FROM python AS build
RUN apt-get update -qq && apt-get install -y -qq --no-install-recommends python3-venv
COPY . /source
RUN /source/scripts/install-locked

FROM python
COPY --from=build /opt/hipseg /opt/hipseg
# A login shell, which Boutiques uses, resets the PATH.
RUN ln -s /opt/hipseg/bin/hipseg-* /usr/local/bin/
# USER names a user id that the image's password file lacks.
ENV PATH=/opt/hipseg/bin:/usr/bin:/bin HIPSEG_IN_IMAGE=1 LANG=C.UTF-8 USER=hipseg
LABEL org.opencontainers.image.title=hipseg_bids \
      org.opencontainers.image.licenses="Apache-2.0 AND CC-BY-SA-4.0"
ENTRYPOINT ["hipseg-bids"]
