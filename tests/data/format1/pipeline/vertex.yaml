components:
  DataGate:
    executorLabel: DataGate_executor
    inputDefinitions:
      artifacts:
        anomalies:
          artifactType:
            instanceSchema: "title: tfx.ExampleAnomalies\ntype: object\nproperties:\n\
              \  span:\n    type: integer\n    description: Span for an artifact.\n\
              \  split_names:\n    type: string\n    description: JSON-encoded list\
              \ of splits for an artifact. Empty string means artifact has no split.\n"
        examples:
          artifactType:
            instanceSchema: "title: tfx.Examples\ntype: object\nproperties:\n  span:\n\
              \    type: integer\n    description: Span for an artifact.\n  version:\n\
              \    type: integer\n    description: Version for an artifact.\n  split_names:\n\
              \    type: string\n    description: JSON-encoded list of splits for\
              \ an artifact. Empty string means artifact has no split.\n"
        model:
          artifactType:
            instanceSchema: 'title: tfx.Model

              type: object

              '
        served:
          artifactType:
            instanceSchema: 'title: tfx.Model

              type: object

              '
      parameters:
        gate:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        findings:
          artifactType:
            instanceSchema: "title: tfx.ExampleAnomalies\ntype: object\nproperties:\n\
              \  span:\n    type: integer\n    description: Span for an artifact.\n\
              \  split_names:\n    type: string\n    description: JSON-encoded list\
              \ of splits for an artifact. Empty string means artifact has no split.\n"
  Evaluator:
    executorLabel: Evaluator_executor
    inputDefinitions:
      artifacts:
        baseline_model:
          artifactType:
            instanceSchema: 'title: tfx.Model

              type: object

              '
        examples:
          artifactType:
            instanceSchema: "title: tfx.Examples\ntype: object\nproperties:\n  span:\n\
              \    type: integer\n    description: Span for an artifact.\n  version:\n\
              \    type: integer\n    description: Version for an artifact.\n  split_names:\n\
              \    type: string\n    description: JSON-encoded list of splits for\
              \ an artifact. Empty string means artifact has no split.\n"
        model:
          artifactType:
            instanceSchema: 'title: tfx.Model

              type: object

              '
      parameters:
        example_splits:
          parameterType: STRING
        gate:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        blessing:
          artifactType:
            instanceSchema: 'title: tfx.ModelBlessing

              type: object

              '
        evaluation:
          artifactType:
            instanceSchema: 'title: tfx.ModelEvaluation

              type: object

              '
  ExampleGen:
    executorLabel: ExampleGen_executor
    inputDefinitions:
      parameters:
        data:
          parameterType: STRING
        task:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        examples:
          artifactType:
            instanceSchema: "title: tfx.Examples\ntype: object\nproperties:\n  span:\n\
              \    type: integer\n    description: Span for an artifact.\n  version:\n\
              \    type: integer\n    description: Version for an artifact.\n  split_names:\n\
              \    type: string\n    description: JSON-encoded list of splits for\
              \ an artifact. Empty string means artifact has no split.\n"
  ExampleValidator:
    executorLabel: ExampleValidator_executor
    inputDefinitions:
      artifacts:
        schema:
          artifactType:
            instanceSchema: 'title: tfx.Schema

              type: object

              '
        statistics:
          artifactType:
            instanceSchema: "title: tfx.ExampleStatistics\ntype: object\nproperties:\n\
              \  span:\n    type: integer\n    description: Span for an artifact.\n\
              \  split_names:\n    type: string\n    description: JSON-encoded list\
              \ of splits for an artifact. Empty string means artifact has no split.\n"
      parameters:
        exclude_splits:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        anomalies:
          artifactType:
            instanceSchema: "title: tfx.ExampleAnomalies\ntype: object\nproperties:\n\
              \  span:\n    type: integer\n    description: Span for an artifact.\n\
              \  split_names:\n    type: string\n    description: JSON-encoded list\
              \ of splits for an artifact. Empty string means artifact has no split.\n"
  Prepare:
    executorLabel: Prepare_executor
    inputDefinitions:
      artifacts:
        examples:
          artifactType:
            instanceSchema: "title: tfx.Examples\ntype: object\nproperties:\n  span:\n\
              \    type: integer\n    description: Span for an artifact.\n  version:\n\
              \    type: integer\n    description: Version for an artifact.\n  split_names:\n\
              \    type: string\n    description: JSON-encoded list of splits for\
              \ an artifact. Empty string means artifact has no split.\n"
      parameters:
        config:
          parameterType: STRING
        root:
          parameterType: STRING
        warm_start:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        model:
          artifactType:
            instanceSchema: 'title: tfx.Model

              type: object

              '
  Pusher:
    executorLabel: Pusher_executor
    inputDefinitions:
      artifacts:
        baseline:
          artifactType:
            instanceSchema: 'title: tfx.Model

              type: object

              '
        findings:
          artifactType:
            instanceSchema: "title: tfx.ExampleAnomalies\ntype: object\nproperties:\n\
              \  span:\n    type: integer\n    description: Span for an artifact.\n\
              \  split_names:\n    type: string\n    description: JSON-encoded list\
              \ of splits for an artifact. Empty string means artifact has no split.\n"
        infra_blessing:
          artifactType:
            instanceSchema: 'title: tfx.InfraBlessing

              type: object

              '
        model:
          artifactType:
            instanceSchema: 'title: tfx.Model

              type: object

              '
        model_blessing:
          artifactType:
            instanceSchema: 'title: tfx.ModelBlessing

              type: object

              '
      parameters:
        root:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        pushed_model:
          artifactType:
            instanceSchema: 'title: tfx.PushedModel

              type: object

              '
  Resolver:
    executorLabel: Resolver_executor
    inputDefinitions:
      parameters:
        root:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        model:
          artifactType:
            instanceSchema: 'title: tfx.Model

              type: object

              '
  SchemaGen:
    executorLabel: SchemaGen_executor
    inputDefinitions:
      artifacts:
        statistics:
          artifactType:
            instanceSchema: "title: tfx.ExampleStatistics\ntype: object\nproperties:\n\
              \  span:\n    type: integer\n    description: Span for an artifact.\n\
              \  split_names:\n    type: string\n    description: JSON-encoded list\
              \ of splits for an artifact. Empty string means artifact has no split.\n"
      parameters:
        exclude_splits:
          parameterType: STRING
        infer_feature_shape:
          parameterType: NUMBER_INTEGER
    outputDefinitions:
      artifacts:
        schema:
          artifactType:
            instanceSchema: 'title: tfx.Schema

              type: object

              '
  ServingCheck:
    executorLabel: ServingCheck_executor
    inputDefinitions:
      artifacts:
        examples:
          artifactType:
            instanceSchema: "title: tfx.Examples\ntype: object\nproperties:\n  span:\n\
              \    type: integer\n    description: Span for an artifact.\n  version:\n\
              \    type: integer\n    description: Version for an artifact.\n  split_names:\n\
              \    type: string\n    description: JSON-encoded list of splits for\
              \ an artifact. Empty string means artifact has no split.\n"
        model:
          artifactType:
            instanceSchema: 'title: tfx.Model

              type: object

              '
        model_blessing:
          artifactType:
            instanceSchema: 'title: tfx.ModelBlessing

              type: object

              '
    outputDefinitions:
      artifacts:
        blessing:
          artifactType:
            instanceSchema: 'title: tfx.InfraBlessing

              type: object

              '
  StatisticsGen:
    executorLabel: StatisticsGen_executor
    inputDefinitions:
      artifacts:
        examples:
          artifactType:
            instanceSchema: "title: tfx.Examples\ntype: object\nproperties:\n  span:\n\
              \    type: integer\n    description: Span for an artifact.\n  version:\n\
              \    type: integer\n    description: Version for an artifact.\n  split_names:\n\
              \    type: string\n    description: JSON-encoded list of splits for\
              \ an artifact. Empty string means artifact has no split.\n"
      parameters:
        exclude_splits:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        statistics:
          artifactType:
            instanceSchema: "title: tfx.ExampleStatistics\ntype: object\nproperties:\n\
              \  span:\n    type: integer\n    description: Span for an artifact.\n\
              \  split_names:\n    type: string\n    description: JSON-encoded list\
              \ of splits for an artifact. Empty string means artifact has no split.\n"
  Trainer:
    executorLabel: Trainer_executor
    inputDefinitions:
      artifacts:
        base_model:
          artifactType:
            instanceSchema: 'title: tfx.Model

              type: object

              '
        examples:
          artifactType:
            instanceSchema: "title: tfx.Examples\ntype: object\nproperties:\n  span:\n\
              \    type: integer\n    description: Span for an artifact.\n  version:\n\
              \    type: integer\n    description: Version for an artifact.\n  split_names:\n\
              \    type: string\n    description: JSON-encoded list of splits for\
              \ an artifact. Empty string means artifact has no split.\n"
        transform_graph:
          artifactType:
            instanceSchema: 'title: tfx.TransformGraph

              type: object

              '
      parameters:
        custom_config:
          parameterType: STRING
        eval_args:
          parameterType: STRING
        run_fn:
          parameterType: STRING
        train_args:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        model:
          artifactType:
            instanceSchema: 'title: tfx.Model

              type: object

              '
        model_run:
          artifactType:
            instanceSchema: 'title: tfx.ModelRun

              type: object

              '
  Transform:
    executorLabel: Transform_executor
    inputDefinitions:
      artifacts:
        examples:
          artifactType:
            instanceSchema: "title: tfx.Examples\ntype: object\nproperties:\n  span:\n\
              \    type: integer\n    description: Span for an artifact.\n  version:\n\
              \    type: integer\n    description: Version for an artifact.\n  split_names:\n\
              \    type: string\n    description: JSON-encoded list of splits for\
              \ an artifact. Empty string means artifact has no split.\n"
        model:
          artifactType:
            instanceSchema: 'title: tfx.Model

              type: object

              '
        schema:
          artifactType:
            instanceSchema: 'title: tfx.Schema

              type: object

              '
      parameters:
        disable_statistics:
          parameterType: NUMBER_INTEGER
        preprocessing_fn:
          parameterType: STRING
        splits_config:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        transform_graph:
          artifactType:
            instanceSchema: 'title: tfx.TransformGraph

              type: object

              '
        transformed_examples:
          artifactType:
            instanceSchema: "title: tfx.Examples\ntype: object\nproperties:\n  span:\n\
              \    type: integer\n    description: Span for an artifact.\n  version:\n\
              \    type: integer\n    description: Version for an artifact.\n  split_names:\n\
              \    type: string\n    description: JSON-encoded list of splits for\
              \ an artifact. Empty string means artifact has no split.\n"
defaultPipelineRoot: /srv/re2/bucket
deploymentSpec:
  executors:
    DataGate_executor:
      container:
        args:
        - --executor_class_path
        - re2_pipeline.components.data_gate.Executor
        - --json_serialized_invocation_args
        - '{{$}}'
        - --json_serialized_inputs_spec_args
        - "{\n  \"artifacts\": {\n    \"anomalies\": {\n      \"artifactType\": {\n\
          \        \"instanceSchema\": \"title: tfx.ExampleAnomalies\\ntype: object\\\
          nproperties:\\n  span:\\n    type: integer\\n    description: Span for an\
          \ artifact.\\n  split_names:\\n    type: string\\n    description: JSON-encoded\
          \ list of splits for an artifact. Empty string means artifact has no split.\\\
          n\"\n      }\n    },\n    \"examples\": {\n      \"artifactType\": {\n \
          \       \"instanceSchema\": \"title: tfx.Examples\\ntype: object\\nproperties:\\\
          n  span:\\n    type: integer\\n    description: Span for an artifact.\\\
          n  version:\\n    type: integer\\n    description: Version for an artifact.\\\
          n  split_names:\\n    type: string\\n    description: JSON-encoded list\
          \ of splits for an artifact. Empty string means artifact has no split.\\\
          n\"\n      }\n    },\n    \"model\": {\n      \"artifactType\": {\n    \
          \    \"instanceSchema\": \"title: tfx.Model\\ntype: object\\n\"\n      }\n\
          \    },\n    \"served\": {\n      \"artifactType\": {\n        \"instanceSchema\"\
          : \"title: tfx.Model\\ntype: object\\n\"\n      }\n    }\n  },\n  \"parameters\"\
          : {\n    \"gate\": {\n      \"parameterType\": \"STRING\"\n    }\n  }\n}"
        - --runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner
        - --sdk_container_image=unused
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        - vertex
        - /srv/re2/root
        image: re2:1
    Evaluator_executor:
      container:
        args:
        - --executor_class_path
        - re2_pipeline.components.evaluator.Executor
        - --json_serialized_invocation_args
        - '{{$}}'
        - --json_serialized_inputs_spec_args
        - "{\n  \"artifacts\": {\n    \"baseline_model\": {\n      \"artifactType\"\
          : {\n        \"instanceSchema\": \"title: tfx.Model\\ntype: object\\n\"\n\
          \      }\n    },\n    \"examples\": {\n      \"artifactType\": {\n     \
          \   \"instanceSchema\": \"title: tfx.Examples\\ntype: object\\nproperties:\\\
          n  span:\\n    type: integer\\n    description: Span for an artifact.\\\
          n  version:\\n    type: integer\\n    description: Version for an artifact.\\\
          n  split_names:\\n    type: string\\n    description: JSON-encoded list\
          \ of splits for an artifact. Empty string means artifact has no split.\\\
          n\"\n      }\n    },\n    \"model\": {\n      \"artifactType\": {\n    \
          \    \"instanceSchema\": \"title: tfx.Model\\ntype: object\\n\"\n      }\n\
          \    }\n  },\n  \"parameters\": {\n    \"example_splits\": {\n      \"parameterType\"\
          : \"STRING\"\n    },\n    \"gate\": {\n      \"parameterType\": \"STRING\"\
          \n    }\n  }\n}"
        - --runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner
        - --sdk_container_image=unused
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        - vertex
        - /srv/re2/root
        image: re2:1
    ExampleGen_executor:
      container:
        args:
        - --executor_class_path
        - re2_pipeline.components.example_gen.Executor
        - --json_serialized_invocation_args
        - '{{$}}'
        - --json_serialized_inputs_spec_args
        - "{\n  \"parameters\": {\n    \"data\": {\n      \"parameterType\": \"STRING\"\
          \n    },\n    \"task\": {\n      \"parameterType\": \"STRING\"\n    }\n\
          \  }\n}"
        - --runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner
        - --sdk_container_image=unused
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        - vertex
        - /srv/re2/root
        image: re2:1
    ExampleValidator_executor:
      container:
        args:
        - --executor_class_path
        - tfx.components.example_validator.executor.Executor
        - --json_serialized_invocation_args
        - '{{$}}'
        - --json_serialized_inputs_spec_args
        - "{\n  \"artifacts\": {\n    \"schema\": {\n      \"artifactType\": {\n \
          \       \"instanceSchema\": \"title: tfx.Schema\\ntype: object\\n\"\n  \
          \    }\n    },\n    \"statistics\": {\n      \"artifactType\": {\n     \
          \   \"instanceSchema\": \"title: tfx.ExampleStatistics\\ntype: object\\\
          nproperties:\\n  span:\\n    type: integer\\n    description: Span for an\
          \ artifact.\\n  split_names:\\n    type: string\\n    description: JSON-encoded\
          \ list of splits for an artifact. Empty string means artifact has no split.\\\
          n\"\n      }\n    }\n  },\n  \"parameters\": {\n    \"exclude_splits\":\
          \ {\n      \"parameterType\": \"STRING\"\n    }\n  }\n}"
        - --runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner
        - --sdk_container_image=unused
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        - vertex
        - /srv/re2/root
        image: re2:1
    Prepare_executor:
      container:
        args:
        - --executor_class_path
        - re2_pipeline.components.prepare.Executor
        - --json_serialized_invocation_args
        - '{{$}}'
        - --json_serialized_inputs_spec_args
        - "{\n  \"artifacts\": {\n    \"examples\": {\n      \"artifactType\": {\n\
          \        \"instanceSchema\": \"title: tfx.Examples\\ntype: object\\nproperties:\\\
          n  span:\\n    type: integer\\n    description: Span for an artifact.\\\
          n  version:\\n    type: integer\\n    description: Version for an artifact.\\\
          n  split_names:\\n    type: string\\n    description: JSON-encoded list\
          \ of splits for an artifact. Empty string means artifact has no split.\\\
          n\"\n      }\n    }\n  },\n  \"parameters\": {\n    \"config\": {\n    \
          \  \"parameterType\": \"STRING\"\n    },\n    \"root\": {\n      \"parameterType\"\
          : \"STRING\"\n    },\n    \"warm_start\": {\n      \"parameterType\": \"\
          STRING\"\n    }\n  }\n}"
        - --runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner
        - --sdk_container_image=unused
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        - vertex
        - /srv/re2/root
        image: re2:1
    Pusher_executor:
      container:
        args:
        - --executor_class_path
        - re2_pipeline.components.pusher.Executor
        - --json_serialized_invocation_args
        - '{{$}}'
        - --json_serialized_inputs_spec_args
        - "{\n  \"artifacts\": {\n    \"baseline\": {\n      \"artifactType\": {\n\
          \        \"instanceSchema\": \"title: tfx.Model\\ntype: object\\n\"\n  \
          \    }\n    },\n    \"findings\": {\n      \"artifactType\": {\n       \
          \ \"instanceSchema\": \"title: tfx.ExampleAnomalies\\ntype: object\\nproperties:\\\
          n  span:\\n    type: integer\\n    description: Span for an artifact.\\\
          n  split_names:\\n    type: string\\n    description: JSON-encoded list\
          \ of splits for an artifact. Empty string means artifact has no split.\\\
          n\"\n      }\n    },\n    \"infra_blessing\": {\n      \"artifactType\"\
          : {\n        \"instanceSchema\": \"title: tfx.InfraBlessing\\ntype: object\\\
          n\"\n      }\n    },\n    \"model\": {\n      \"artifactType\": {\n    \
          \    \"instanceSchema\": \"title: tfx.Model\\ntype: object\\n\"\n      }\n\
          \    },\n    \"model_blessing\": {\n      \"artifactType\": {\n        \"\
          instanceSchema\": \"title: tfx.ModelBlessing\\ntype: object\\n\"\n     \
          \ }\n    }\n  },\n  \"parameters\": {\n    \"root\": {\n      \"parameterType\"\
          : \"STRING\"\n    }\n  }\n}"
        - --runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner
        - --sdk_container_image=unused
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        - vertex
        - /srv/re2/root
        image: re2:1
    Resolver_executor:
      container:
        args:
        - --executor_class_path
        - re2_pipeline.components.resolver.Executor
        - --json_serialized_invocation_args
        - '{{$}}'
        - --json_serialized_inputs_spec_args
        - "{\n  \"parameters\": {\n    \"root\": {\n      \"parameterType\": \"STRING\"\
          \n    }\n  }\n}"
        - --runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner
        - --sdk_container_image=unused
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        - vertex
        - /srv/re2/root
        image: re2:1
    SchemaGen_executor:
      container:
        args:
        - --executor_class_path
        - tfx.components.schema_gen.executor.Executor
        - --json_serialized_invocation_args
        - '{{$}}'
        - --json_serialized_inputs_spec_args
        - "{\n  \"artifacts\": {\n    \"statistics\": {\n      \"artifactType\": {\n\
          \        \"instanceSchema\": \"title: tfx.ExampleStatistics\\ntype: object\\\
          nproperties:\\n  span:\\n    type: integer\\n    description: Span for an\
          \ artifact.\\n  split_names:\\n    type: string\\n    description: JSON-encoded\
          \ list of splits for an artifact. Empty string means artifact has no split.\\\
          n\"\n      }\n    }\n  },\n  \"parameters\": {\n    \"exclude_splits\":\
          \ {\n      \"parameterType\": \"STRING\"\n    },\n    \"infer_feature_shape\"\
          : {\n      \"parameterType\": \"NUMBER_INTEGER\"\n    }\n  }\n}"
        - --runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner
        - --sdk_container_image=unused
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        - vertex
        - /srv/re2/root
        image: re2:1
    ServingCheck_executor:
      container:
        args:
        - --executor_class_path
        - re2_pipeline.components.serving_check.Executor
        - --json_serialized_invocation_args
        - '{{$}}'
        - --json_serialized_inputs_spec_args
        - "{\n  \"artifacts\": {\n    \"examples\": {\n      \"artifactType\": {\n\
          \        \"instanceSchema\": \"title: tfx.Examples\\ntype: object\\nproperties:\\\
          n  span:\\n    type: integer\\n    description: Span for an artifact.\\\
          n  version:\\n    type: integer\\n    description: Version for an artifact.\\\
          n  split_names:\\n    type: string\\n    description: JSON-encoded list\
          \ of splits for an artifact. Empty string means artifact has no split.\\\
          n\"\n      }\n    },\n    \"model\": {\n      \"artifactType\": {\n    \
          \    \"instanceSchema\": \"title: tfx.Model\\ntype: object\\n\"\n      }\n\
          \    },\n    \"model_blessing\": {\n      \"artifactType\": {\n        \"\
          instanceSchema\": \"title: tfx.ModelBlessing\\ntype: object\\n\"\n     \
          \ }\n    }\n  }\n}"
        - --runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner
        - --sdk_container_image=unused
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        - vertex
        - /srv/re2/root
        image: re2:1
    StatisticsGen_executor:
      container:
        args:
        - --executor_class_path
        - tfx.components.statistics_gen.executor.Executor
        - --json_serialized_invocation_args
        - '{{$}}'
        - --json_serialized_inputs_spec_args
        - "{\n  \"artifacts\": {\n    \"examples\": {\n      \"artifactType\": {\n\
          \        \"instanceSchema\": \"title: tfx.Examples\\ntype: object\\nproperties:\\\
          n  span:\\n    type: integer\\n    description: Span for an artifact.\\\
          n  version:\\n    type: integer\\n    description: Version for an artifact.\\\
          n  split_names:\\n    type: string\\n    description: JSON-encoded list\
          \ of splits for an artifact. Empty string means artifact has no split.\\\
          n\"\n      }\n    }\n  },\n  \"parameters\": {\n    \"exclude_splits\":\
          \ {\n      \"parameterType\": \"STRING\"\n    }\n  }\n}"
        - --runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner
        - --sdk_container_image=unused
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        - vertex
        - /srv/re2/root
        image: re2:1
    Trainer_executor:
      container:
        args:
        - --executor_class_path
        - tfx.components.trainer.executor.GenericExecutor
        - --json_serialized_invocation_args
        - '{{$}}'
        - --json_serialized_inputs_spec_args
        - "{\n  \"artifacts\": {\n    \"base_model\": {\n      \"artifactType\": {\n\
          \        \"instanceSchema\": \"title: tfx.Model\\ntype: object\\n\"\n  \
          \    }\n    },\n    \"examples\": {\n      \"artifactType\": {\n       \
          \ \"instanceSchema\": \"title: tfx.Examples\\ntype: object\\nproperties:\\\
          n  span:\\n    type: integer\\n    description: Span for an artifact.\\\
          n  version:\\n    type: integer\\n    description: Version for an artifact.\\\
          n  split_names:\\n    type: string\\n    description: JSON-encoded list\
          \ of splits for an artifact. Empty string means artifact has no split.\\\
          n\"\n      }\n    },\n    \"transform_graph\": {\n      \"artifactType\"\
          : {\n        \"instanceSchema\": \"title: tfx.TransformGraph\\ntype: object\\\
          n\"\n      }\n    }\n  },\n  \"parameters\": {\n    \"custom_config\": {\n\
          \      \"parameterType\": \"STRING\"\n    },\n    \"eval_args\": {\n   \
          \   \"parameterType\": \"STRING\"\n    },\n    \"run_fn\": {\n      \"parameterType\"\
          : \"STRING\"\n    },\n    \"train_args\": {\n      \"parameterType\": \"\
          STRING\"\n    }\n  }\n}"
        - --runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner
        - --sdk_container_image=unused
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        - vertex
        - /srv/re2/root
        image: re2:1
        resources: {}
    Transform_executor:
      container:
        args:
        - --executor_class_path
        - re2_pipeline.components.transform.Executor
        - --json_serialized_invocation_args
        - '{{$}}'
        - --json_serialized_inputs_spec_args
        - "{\n  \"artifacts\": {\n    \"examples\": {\n      \"artifactType\": {\n\
          \        \"instanceSchema\": \"title: tfx.Examples\\ntype: object\\nproperties:\\\
          n  span:\\n    type: integer\\n    description: Span for an artifact.\\\
          n  version:\\n    type: integer\\n    description: Version for an artifact.\\\
          n  split_names:\\n    type: string\\n    description: JSON-encoded list\
          \ of splits for an artifact. Empty string means artifact has no split.\\\
          n\"\n      }\n    },\n    \"model\": {\n      \"artifactType\": {\n    \
          \    \"instanceSchema\": \"title: tfx.Model\\ntype: object\\n\"\n      }\n\
          \    },\n    \"schema\": {\n      \"artifactType\": {\n        \"instanceSchema\"\
          : \"title: tfx.Schema\\ntype: object\\n\"\n      }\n    }\n  },\n  \"parameters\"\
          : {\n    \"disable_statistics\": {\n      \"parameterType\": \"NUMBER_INTEGER\"\
          \n    },\n    \"preprocessing_fn\": {\n      \"parameterType\": \"STRING\"\
          \n    },\n    \"splits_config\": {\n      \"parameterType\": \"STRING\"\n\
          \    }\n  }\n}"
        - --runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner
        - --sdk_container_image=unused
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        - vertex
        - /srv/re2/root
        image: re2:1
pipelineInfo:
  name: re2
root:
  dag:
    tasks:
      DataGate:
        componentRef:
          name: DataGate
        dependentTasks:
        - ExampleGen
        - ExampleValidator
        - Prepare
        - Resolver
        inputs:
          artifacts:
            anomalies:
              taskOutputArtifact:
                outputArtifactKey: anomalies
                producerTask: ExampleValidator
            examples:
              taskOutputArtifact:
                outputArtifactKey: examples
                producerTask: ExampleGen
            model:
              taskOutputArtifact:
                outputArtifactKey: model
                producerTask: Prepare
            served:
              taskOutputArtifact:
                outputArtifactKey: model
                producerTask: Resolver
          parameters:
            gate:
              runtimeValue:
                constant: '{"allow":[]}'
        taskInfo:
          name: DataGate
      Evaluator:
        componentRef:
          name: Evaluator
        dependentTasks:
        - ExampleGen
        - Resolver
        - Trainer
        inputs:
          artifacts:
            baseline_model:
              taskOutputArtifact:
                outputArtifactKey: model
                producerTask: Resolver
            examples:
              taskOutputArtifact:
                outputArtifactKey: examples
                producerTask: ExampleGen
            model:
              taskOutputArtifact:
                outputArtifactKey: model
                producerTask: Trainer
          parameters:
            example_splits:
              runtimeValue:
                constant: '["gate"]'
            gate:
              runtimeValue:
                constant: '{"floor":0.5,"tolerance":0.05,"slice_tolerance":0.1,"allow":[]}'
        taskInfo:
          name: Evaluator
      ExampleGen:
        componentRef:
          name: ExampleGen
        inputs:
          parameters:
            data:
              runtimeValue:
                constant: '{"train":"/srv/re2/spans","validation":null,"gate":null,"window":2,"options":{"text_a":null,"text_b":null,"label":null,"group":null,"encoding":null}}'
            task:
              runtimeValue:
                constant: '{"task":null,"positive_label":null}'
        taskInfo:
          name: ExampleGen
      ExampleValidator:
        componentRef:
          name: ExampleValidator
        dependentTasks:
        - SchemaGen
        - StatisticsGen
        inputs:
          artifacts:
            schema:
              taskOutputArtifact:
                outputArtifactKey: schema
                producerTask: SchemaGen
            statistics:
              taskOutputArtifact:
                outputArtifactKey: statistics
                producerTask: StatisticsGen
          parameters:
            exclude_splits:
              runtimeValue:
                constant: '[]'
        taskInfo:
          name: ExampleValidator
      Prepare:
        componentRef:
          name: Prepare
        dependentTasks:
        - ExampleGen
        - Resolver
        inputs:
          artifacts:
            examples:
              taskOutputArtifact:
                outputArtifactKey: examples
                producerTask: ExampleGen
          parameters:
            config:
              runtimeValue:
                constant: '{"version":1,"preset":"base","task":null,"embeddings":"none","encoded_embeddings":true,"max_length":256,"positive_label":null,"seed":0,"model":{"family":"re2","embedding_dim":16,"hidden_size":16,"num_blocks":1,"encoder_layers":1,"kernel_size":3,"dropout":0.0,"encoder_activation":"gelu","residual":"augmented","alignment":"identity","fusion":"full","prediction":"full","exact_match":false,"soft_match":true,"trainable_embeddings":null},"training":{"learning_rate":0.01,"batch_size":16,"epochs":6,"epochs_factor":1.0,"fine_tuning_factor":0.2,"max_steps":null,"patience":5,"validate_every":null,"label_smoothing":0.1,"averaging":0.2,"clip_norm":5.0,"schedule":"linear","min_learning_rate":0.0,"warmup_examples":0,"decay_rate":1.0,"decay_examples":256000,"precision":"float32","xla":false}}'
            root:
              runtimeValue:
                constant: /srv/re2/root
            warm_start:
              runtimeValue:
                constant: 'null'
        taskInfo:
          name: Prepare
      Pusher:
        componentRef:
          name: Pusher
        dependentTasks:
        - DataGate
        - Evaluator
        - Resolver
        - ServingCheck
        - Trainer
        inputs:
          artifacts:
            baseline:
              taskOutputArtifact:
                outputArtifactKey: model
                producerTask: Resolver
            findings:
              taskOutputArtifact:
                outputArtifactKey: findings
                producerTask: DataGate
            infra_blessing:
              taskOutputArtifact:
                outputArtifactKey: blessing
                producerTask: ServingCheck
            model:
              taskOutputArtifact:
                outputArtifactKey: model
                producerTask: Trainer
            model_blessing:
              taskOutputArtifact:
                outputArtifactKey: blessing
                producerTask: Evaluator
          parameters:
            root:
              runtimeValue:
                constant: /srv/re2/root
        taskInfo:
          name: Pusher
      Resolver:
        componentRef:
          name: Resolver
        dependentTasks:
        - ExampleValidator
        inputs:
          parameters:
            root:
              runtimeValue:
                constant: /srv/re2/root
        taskInfo:
          name: Resolver
      SchemaGen:
        componentRef:
          name: SchemaGen
        dependentTasks:
        - StatisticsGen
        inputs:
          artifacts:
            statistics:
              taskOutputArtifact:
                outputArtifactKey: statistics
                producerTask: StatisticsGen
          parameters:
            exclude_splits:
              runtimeValue:
                constant: '[]'
            infer_feature_shape:
              runtimeValue:
                constant: 1.0
        taskInfo:
          name: SchemaGen
      ServingCheck:
        componentRef:
          name: ServingCheck
        dependentTasks:
        - Evaluator
        - ExampleGen
        - Trainer
        inputs:
          artifacts:
            examples:
              taskOutputArtifact:
                outputArtifactKey: examples
                producerTask: ExampleGen
            model:
              taskOutputArtifact:
                outputArtifactKey: model
                producerTask: Trainer
            model_blessing:
              taskOutputArtifact:
                outputArtifactKey: blessing
                producerTask: Evaluator
        taskInfo:
          name: ServingCheck
      StatisticsGen:
        componentRef:
          name: StatisticsGen
        dependentTasks:
        - ExampleGen
        inputs:
          artifacts:
            examples:
              taskOutputArtifact:
                outputArtifactKey: examples
                producerTask: ExampleGen
          parameters:
            exclude_splits:
              runtimeValue:
                constant: '[]'
        taskInfo:
          name: StatisticsGen
      Trainer:
        componentRef:
          name: Trainer
        dependentTasks:
        - Prepare
        - Transform
        inputs:
          artifacts:
            base_model:
              taskOutputArtifact:
                outputArtifactKey: model
                producerTask: Prepare
            examples:
              taskOutputArtifact:
                outputArtifactKey: transformed_examples
                producerTask: Transform
            transform_graph:
              taskOutputArtifact:
                outputArtifactKey: transform_graph
                producerTask: Transform
          parameters:
            custom_config:
              runtimeValue:
                constant: '{"checkpoints": "/srv/re2/root/checkpoints", "devices":
                  {"strategy": "auto", "tpu": null}}'
            eval_args:
              runtimeValue:
                constant: "{\n  \"splits\": [\n    \"dev\"\n  ]\n}"
            run_fn:
              runtimeValue:
                constant: re2_pipeline.components.trainer.run_fn
            train_args:
              runtimeValue:
                constant: "{\n  \"splits\": [\n    \"train\"\n  ]\n}"
        taskInfo:
          name: Trainer
      Transform:
        componentRef:
          name: Transform
        dependentTasks:
        - DataGate
        - ExampleGen
        - Prepare
        - SchemaGen
        inputs:
          artifacts:
            examples:
              taskOutputArtifact:
                outputArtifactKey: examples
                producerTask: ExampleGen
            model:
              taskOutputArtifact:
                outputArtifactKey: model
                producerTask: Prepare
            schema:
              taskOutputArtifact:
                outputArtifactKey: schema
                producerTask: SchemaGen
          parameters:
            disable_statistics:
              runtimeValue:
                constant: 1.0
            preprocessing_fn:
              runtimeValue:
                constant: re2_pipeline.components.transform.preprocessing_fn
            splits_config:
              runtimeValue:
                constant: "{\n  \"analyze\": [\n    \"train\"\n  ],\n  \"transform\"\
                  : [\n    \"train\",\n    \"dev\"\n  ]\n}"
        taskInfo:
          name: Transform
schemaVersion: 2.1.0
sdkVersion: tfx-1.21.0
