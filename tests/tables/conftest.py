from table_fixtures import bird_frame, change_to_tmp_path, run_failing_command  # noqa: F401
