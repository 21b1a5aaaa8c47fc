"""The SQL standard's views of the functions that users wrote."""

from sqlvec.catalog.names import Names
from sqlvec.catalog.system import definitions
from sqlvec.catalog.system.declaration import Row, Rows, relation
from sqlvec.catalog.system.information_schema import data_type, named, yes
from sqlvec.schema import FunctionDef

_MODES = {"i": "IN", "b": "INOUT", "o": "OUT", "t": "OUT"}


def _specific(function: FunctionDef) -> Row:
    return named("specific", function.schema, f"{function.name[:52]}_{function.oid}")


@relation(
    "information_schema.routines",
    13497,
    """specific_catalog specific_schema specific_name routine_catalog routine_schema routine_name
    routine_type:varchar module_catalog module_schema module_name udt_catalog udt_schema udt_name
    data_type:varchar character_maximum_length:int4=NULL character_octet_length:int4=NULL
    character_set_catalog character_set_schema character_set_name collation_catalog
    collation_schema collation_name numeric_precision:int4=NULL numeric_precision_radix:int4=NULL
    numeric_scale:int4=NULL datetime_precision:int4=NULL interval_type:varchar
    interval_precision:int4=NULL type_udt_catalog type_udt_schema type_udt_name scope_catalog
    scope_schema scope_name maximum_cardinality:int4=NULL dtd_identifier routine_body:varchar
    routine_definition:varchar external_name:varchar external_language:varchar
    parameter_style:varchar is_deterministic:varchar sql_data_access:varchar is_null_call:varchar
    sql_path:varchar schema_level_routine:varchar max_dynamic_result_sets:int4=NULL
    is_user_defined_cast:varchar is_implicitly_invocable:varchar security_type:varchar
    to_sql_specific_catalog to_sql_specific_schema to_sql_specific_name as_locator:varchar
    created:timestamptz last_altered:timestamptz new_savepoint_level:varchar
    is_udt_dependent:varchar result_cast_from_data_type:varchar result_cast_as_locator:varchar
    result_cast_char_max_length:int4=NULL result_cast_char_octet_length:int4=NULL
    result_cast_char_set_catalog result_cast_char_set_schema result_cast_char_set_name
    result_cast_collation_catalog result_cast_collation_schema result_cast_collation_name
    result_cast_numeric_precision:int4=NULL result_cast_numeric_precision_radix:int4=NULL
    result_cast_numeric_scale:int4=NULL result_cast_datetime_precision:int4=NULL
    result_cast_interval_type:varchar result_cast_interval_precision:int4=NULL
    result_cast_type_udt_catalog result_cast_type_udt_schema result_cast_type_udt_name
    result_cast_scope_catalog result_cast_scope_schema result_cast_scope_name
    result_cast_maximum_cardinality:int4=NULL result_cast_dtd_identifier""",
)
def _routines(names: Names) -> Rows:
    for function in names.all(FunctionDef):
        result = names.type_by_oid(function.row_of or function.result.oid) or function.result
        yield dict(
            _specific(function),
            **named("routine", function.schema, function.name),
            **({} if function.is_procedure else data_type(names, result, "type_udt")),
            routine_type="PROCEDURE" if function.is_procedure else "FUNCTION",
            dtd_identifier="0",
            routine_body="SQL" if function.language == "sql" else "EXTERNAL",
            routine_definition=function.body,
            external_language=function.language.upper(),
            parameter_style="GENERAL",
            is_deterministic=yes(function.volatility == "immutable"),
            sql_data_access="MODIFIES",
            is_null_call=yes(function.strict),
            schema_level_routine="YES",
            max_dynamic_result_sets=0,
            security_type="DEFINER" if function.security_definer else "INVOKER",
            as_locator="NO",
            is_udt_dependent="NO",
        )


@relation(
    "information_schema.parameters",
    13454,
    """specific_catalog specific_schema specific_name ordinal_position:int4=NULL
    parameter_mode:varchar is_result:varchar as_locator:varchar parameter_name data_type:varchar
    character_maximum_length:int4=NULL character_octet_length:int4=NULL character_set_catalog
    character_set_schema character_set_name collation_catalog collation_schema collation_name
    numeric_precision:int4=NULL numeric_precision_radix:int4=NULL numeric_scale:int4=NULL
    datetime_precision:int4=NULL interval_type:varchar interval_precision:int4=NULL udt_catalog
    udt_schema udt_name scope_catalog scope_schema scope_name maximum_cardinality:int4=NULL
    dtd_identifier parameter_default:varchar""",
)
def _parameters(names: Names) -> Rows:
    for function in names.all(FunctionDef):
        for position, (mode, parameter) in enumerate(definitions.parameter_modes(function), 1):
            yield dict(
                _specific(function),
                **data_type(names, parameter.type),
                ordinal_position=position,
                parameter_mode=_MODES[mode],
                is_result="NO",
                as_locator="NO",
                parameter_name=parameter.name,
                dtd_identifier=str(position),
                parameter_default=definitions.parameter_default(names, parameter),
            )
