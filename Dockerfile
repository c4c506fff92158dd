FROM python:3.11-slim

ARG EXTRAS=""
COPY . /source
RUN apt-get update && apt-get install -y --no-install-recommends espeak-ng && rm -r /var/lib/apt/lists/* \
    && pip install --no-cache-dir "/source${EXTRAS:+[$EXTRAS]}" \
    && rm -r /source \
    && useradd --create-home townhall \
    && install -d -o townhall /home/townhall/data /home/townhall/.cache

# With no data_dir in the config, the database must land in the same volume.
ENV XDG_DATA_HOME=/home/townhall/data
USER townhall
WORKDIR /home/townhall
ENTRYPOINT ["townhall"]
CMD ["run"]
