FROM python:3.11-slim

ARG EXTRAS=""
COPY . /source
RUN pip install --no-cache-dir "/source${EXTRAS:+[$EXTRAS]}" \
    && rm -r /source \
    && useradd --create-home townhall \
    && install -d -o townhall /home/townhall/.local /home/townhall/.local/share /home/townhall/.cache

USER townhall
WORKDIR /home/townhall
ENTRYPOINT ["townhall"]
CMD ["run"]
