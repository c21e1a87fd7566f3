from nonself.workflows.statements import account_json as account_json
from nonself.workflows.statements import mapping_files as mapping_files
from nonself.workflows.statements import read_linked as read_linked
from nonself.workflows.statements import read_mapping as read_mapping
from nonself.workflows.statements import read_whole as read_whole
