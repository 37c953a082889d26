from django.forms.renderers import TemplatesSetting


class Renderer(TemplatesSetting):
    """Makes a plain `{{ form }}` look right."""

    form_template_name = "components/form.html"
    field_template_name = "components/field.html"
