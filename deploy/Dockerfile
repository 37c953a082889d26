# From the top of the checkout: docker build -f deploy/Dockerfile -t reconweb .
FROM python:3.11-slim AS build
RUN python -m venv /opt/reconweb
COPY requirements.txt requirements-dev.txt /source/
RUN /opt/reconweb/bin/pip install --no-cache-dir --no-deps -r /source/requirements.txt
COPY . /source
# For Kafka or OIDC: --build-arg EXTRAS=[kafka,oidc]
ARG EXTRAS=""
RUN /opt/reconweb/bin/pip install --no-cache-dir -c /source/requirements-dev.txt "/source${EXTRAS}"

FROM python:3.11-slim
RUN useradd --uid 10001 reconweb && install -d -o reconweb -m 700 /var/lib/reconweb
COPY --from=build /opt/reconweb /opt/reconweb
ENV PATH=/opt/reconweb/bin:$PATH RECON_HOME=/var/lib/reconweb RECON_LOG_LEVEL=INFO PYTHONUNBUFFERED=1
USER 10001
WORKDIR /var/lib/reconweb
EXPOSE 8000
ENTRYPOINT ["reconweb"]
CMD ["web", "--bind=0.0.0.0:8000"]
